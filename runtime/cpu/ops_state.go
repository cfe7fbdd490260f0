package cpu

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	register("Assign", func(j *job) { copyView(j.Cancel, address(&j.In[0]), j.In[0].DType, &j.In[1]) })
	register("AssignAdd", func(j *job) {
		add := backend.Lookup("Add").In(j.In[0].DType)
		planOf(add).run(&backend.Launch{Op: add, In: j.In, Out: j.In[:1], Cancel: j.Cancel})
	})
}
