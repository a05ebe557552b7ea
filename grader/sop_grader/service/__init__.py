"""The grader as a service: web pages and a JSON API over one store. It knows the answers."""
