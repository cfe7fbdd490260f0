// Package mpijobs holds only tests and benchmarks, of mpirun with gonabla run. They are
// apart from package parallel's because they link the whole command.
package mpijobs
