package rules

func init() { constant("it changes a variable, whose gradient starts afresh", "AssignAt") }
