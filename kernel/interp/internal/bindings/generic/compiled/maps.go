package compiled

import (
	"reflect"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/system/maplock"
)

// CloneMap copies a map that is not nil, without hashing its keys again.
func CloneMap(m any) any {
	defer maplock.Lock(reflect.ValueOf(m).UnsafePointer()).Unlock()
	return abi.MapClone(m)
}
