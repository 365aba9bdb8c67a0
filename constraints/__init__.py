"""XDC and Tcl, a folder for each family of boards. Pins are in the boards' own files."""
