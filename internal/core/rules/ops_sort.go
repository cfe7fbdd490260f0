package rules

func init() { constant("its result is an index", "ArgSort") }
