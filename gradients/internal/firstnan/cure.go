package firstnan

const (
	cureInherited   = "an input was already not finite, so it came with the data, or was made before the search began. Find it with IsFinite, and drop or replace it."
	cureRuined      = "an earlier step ruined it, before the search began. Start again from good weights: make the model and its optimiser anew, or load a checkpoint of both. Then train with the search on, and it will stop at the op that is at fault."
	cureRuinedState = "an earlier step ruined the optimiser's state, which restoring the weights does not mend. Make the optimiser anew, or load a checkpoint that has it too."
	cureUpdate      = "the step overflowed. Lower the learning rate, or clip the gradients with optim.ClipNorm."
	cureOverflow    = "the values have outgrown their dtype. Lower the learning rate, clip the gradients with optim.ClipNorm, or normalise the inputs."
)

// maskTheInput explains the trap of guarding an op's result alone.
func maskTheInput(call string) string {
	return "\nA Where after the op does not help, since the gradient is then 0 times NaN. Mask the input too: tensor.Where(ok, x, safe)." + call + "."
}

// forwardCure returns the advice for an op that made a value of one severity from inputs of another.
func forwardCure(op string, made, given severity) string {
	switch op {
	case "Softmax", "LogSoftmax", "CrossEntropy":
		if given == infinite {
			return "a row holds +Inf, or nothing but -Inf. Let the mask leave each row one entry, or mask with a large finite number such as -1e9."
		}
	case "Sqrt", "Rsqrt":
		return "the input must be above 0. Add a small number to it, or use Maximum(1e-12)." + maskTheInput(op+"()")
	case "Log", "XLogY":
		return "the logarithm needs an input above 0. For probabilities, work from the logits with LogSoftmax, LogSigmoid or nn.CrossEntropy; otherwise use Maximum(1e-12)." + maskTheInput("Log()")
	case "Log1p":
		return "the input must be above -1. Clip it." + maskTheInput("Log1p()")
	case "Asin", "Acos", "Atanh", "ErfInv":
		return "the input must lie strictly between -1 and 1. Use Clip(-1+1e-6, 1-1e-6)." + maskTheInput(op+"()")
	case "Acosh":
		return "the input must be above 1. Use Maximum(1+1e-6)." + maskTheInput("Acosh()")
	case "LogGamma", "Polygamma":
		return "the function has poles at 0 and the negative integers. Keep the input above 0."
	case "Div", "FloorDiv", "Mod":
		if given == finite {
			return "the divisor is 0, or nearly. Add a small number to it, or use DivNoNaN.\n" +
				"A Where after the op does not help, since the gradient is then 0 times NaN. Mask the divisor too: x.Div(tensor.Where(ok, y, 1))."
		}
	case "Pow":
		return "a fractional power needs a base above 0, a negative power a base other than 0, and a large one overflows. Clip the base." + maskTheInput("Pow(p)")
	case "Exp", "Expm1", "Sinh", "Cosh":
		return "the exponential overflows, in Float32 above 88. Use Softmax, LogSumExp, Softplus or Sigmoid, which do not, or Clip the input." + maskTheInput(op+"()")
	case "Mean":
		if made == notANumber && given == finite {
			return "the mean of no elements is 0 over 0. Skip empty batches and selections."
		}
	case "Normalize":
		return "a row is constant and epsilon is 0, or else " + cureOverflow
	case "Cast":
		return "the values do not fit the new dtype. Float16 ends at 65504, whereas BFloat16 has the range of Float32."
	}
	if given == infinite {
		return "an input holds Inf, and both Inf - Inf and 0 times Inf are NaN. Apply a mask with Where, not by multiplying, or use a large finite number such as 1e9."
	}
	return cureOverflow
}

// backwardCure returns the advice for an op whose gradient is not finite, though the incoming one was.
func backwardCure(op string, given severity) string {
	if given != finite {
		return cureInherited + " A Where after the op does not help: mask the input too."
	}
	switch op {
	case "Sqrt":
		return "the slope of Sqrt is infinite at 0. Add a small number first, as in x.Add(1e-12).Sqrt(), or use L2Norm or Std, whose gradients are 0 there." + maskTheInput("Sqrt()")
	case "Pow":
		return "a power below 1 has an infinite slope at 0, and a negative base gives the exponent no gradient. Keep the base above 0." + maskTheInput("Pow(p)")
	case "Custom":
		return "the fault is in the function's own gradient rule. Compare it with finite differences, by gradients.Check."
	case "Eigh", "SVD", "QR":
		return "the gradient of a decomposition needs distinct values and full rank. Add a little noise to the matrix."
	case "Rsqrt", "Log", "Log1p", "XLogY", "Div", "Asin", "Acos", "Atanh", "Acosh", "ErfInv", "LogGamma":
		return "the slope is infinite at the edge of the op's domain: " + forwardCure(op, infinite, finite)
	}
	return "the gradient has outgrown its dtype. Lower the learning rate, start from smaller weights, or add normalisation; viz.GradientFlow shows where it grows."
}
