package display

// Attached reports whether a front end is showing the displays.
func Attached() bool { return currentSink() != nil }
