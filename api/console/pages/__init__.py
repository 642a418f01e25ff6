"""One module for each part of the console, with its pages and what their forms do."""
