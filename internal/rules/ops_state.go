package rules

func init() {
	define("ReadVariable", shapesOnly, pass)
	define("Transfer", shapesOnly, pass)
	constant("it changes a variable, whose gradient starts afresh", "Assign", "AssignAdd", "AdamUpdate", "RMSPropUpdate", "SGDUpdate", "MomentumUpdate")
	constant("its only input is the generator's state", "RandomUniform", "RandomNormal", "RandomInt", "RandomPerm")
}
