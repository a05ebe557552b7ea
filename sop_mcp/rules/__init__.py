"""Rules: each clause of an SOP once, in a language that is parsed and never run as code."""
