"""What is right for each task. Code that answers agents cannot import this room."""
