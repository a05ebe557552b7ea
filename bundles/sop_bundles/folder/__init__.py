"""A bundle's folder, read as far as its tasks. Tools and the key are made from it."""
