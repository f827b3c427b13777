"""One file for each format. A renderer returns a string, and its caller prints or saves that."""
