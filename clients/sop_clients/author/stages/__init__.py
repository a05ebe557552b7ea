"""What each stage's file holds, and how it is validated. Nothing here runs generated code."""
