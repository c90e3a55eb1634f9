package baseline_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/shipping/baseline"
)

const module = "github.com/stockshard/stockshard/"

// The generated package is left to buf breaking.
var public = []string{module + "client", module + "migrations", module + "server", module + "shard"}

func TestReleasedGoNames(t *testing.T) {
	list := exec.Command("go", slices.Concat([]string{"list", "-export", "-f", "{{.Export}}"}, public)...)
	list.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is shipped
	list.Stderr = t.Output()
	out, err := list.Output()
	require.NoError(t, err)
	archives := strings.Split(string(out), "\n")
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(archives[slices.Index(public, path)])
	})

	var names []string
	for _, path := range public {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			names = append(names, declarations(pkg.Name(), pkg.Scope().Lookup(name))...)
		}
	}
	baseline.Keeps(t, "testdata/go.txt", names)
}

// declarations describes an exported object, and each of its fields and methods.
func declarations(owner string, object types.Object) []string {
	if !object.Exported() {
		return nil
	}
	name := owner + "." + object.Name()
	named, ok := object.Type().(*types.Named)
	if _, isType := object.(*types.TypeName); !isType || !ok {
		return []string{name + " " + spell(object.Type())}
	}

	var lines []string
	if fields, ok := named.Underlying().(*types.Struct); ok {
		lines = append(lines, name+" struct") // which may gain fields
		for field := range fields.Fields() {
			lines = append(lines, declarations(name, field)...)
		}
	} else {
		lines = append(lines, name+" "+spell(named.Underlying()))
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		lines = append(lines, declarations(name, method.Obj())...)
	}
	return lines
}

// spell leaves out the names of a function's parameters, which may change.
func spell(typ types.Type) string {
	function, ok := typ.(*types.Signature)
	if !ok {
		return types.TypeString(typ, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var spelled []string
		for variable := range tuple.Variables() {
			spelled = append(spelled, spell(variable.Type()))
		}
		return strings.Join(spelled, ", ")
	}
	parameters := list(function.Params())
	if function.Variadic() {
		parameters += "..."
	}
	return fmt.Sprintf("func(%s) (%s)", parameters, list(function.Results()))
}
