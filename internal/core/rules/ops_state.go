package rules

func init() {
	define("ReadVariable", shapesOnly, pass)
	define("Transfer", shapesOnly, transferBack)
	defineAll("IdentityN", shapesOnly, func(n *Node) { copy(n.InGrads, n.OutGrads) })
	constant("it changes a variable, whose gradient starts afresh", "Assign", "AssignAdd", "AdamUpdate", "RMSPropUpdate", "SGDUpdate", "MomentumUpdate")
	constant("its only input is the generator's state", "RandomUniform", "RandomNormal", "RandomInt", "RandomPerm")
}
