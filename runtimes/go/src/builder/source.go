package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
)

// A source is the function's package.
type source struct {
	folder, importPath string
	// Everything that is declared at the top level, by name.
	declarations map[string]declaration
	// The new text of each file that had a func main.
	edited map[string][]byte
}

type declaration struct {
	position token.Position
	kind     kind
}

type kind int

const (
	function kind = iota
	variable
	// A type, a constant or a generic function.
	other
)

// readPackage parses the files that Go would compile in the working directory.
func readPackage(mode string) (*source, error) {
	output, err := goCommand("list", mode, "-e", "-find", "-json=Dir,ImportPath,Name,GoFiles,CgoFiles,Error", ".").Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var listed struct {
		Dir, ImportPath, Name string
		GoFiles, CgoFiles     []string
		Error                 *struct{ Pos, Err string }
	}
	if err := json.Unmarshal(output, &listed); err != nil {
		return nil, err
	}
	files := append(listed.GoFiles, listed.CgoFiles...)
	switch {
	case len(files) == 0 && !hasGoFiles():
		return nil, errors.New("there is no Go file at the root of the archive, which is where package main must be")
	case listed.Error != nil && listed.Error.Pos != "":
		return nil, fmt.Errorf("%s: %s", listed.Error.Pos, listed.Error.Err)
	case listed.Error != nil:
		return nil, errors.New(listed.Error.Err)
	}
	s := &source{listed.Dir, listed.ImportPath, map[string]declaration{}, map[string][]byte{}}
	for _, file := range files {
		if err := s.readFile(file); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func hasGoFiles() bool {
	files, _ := filepath.Glob("*.go")
	return len(files) > 0
}

func (s *source) readFile(name string) error {
	text, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	positions := token.NewFileSet()
	// Syntax errors are left to the compiler, which words them better.
	file, _ := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
	if file.Name.Name != "main" {
		return fmt.Errorf("%s: the package must be main, not %s", positions.Position(file.Name.Pos()), file.Name)
	}
	declare := func(kind kind, names ...*ast.Ident) {
		for _, name := range names {
			s.declarations[name.Name] = declaration{positions.Position(name.Pos()), kind}
		}
	}
	for _, node := range file.Decls {
		switch node := node.(type) {
		case *ast.FuncDecl:
			switch {
			case node.Recv != nil:
			case node.Name.Name == "main":
				s.hideMain(text, positions.Position(node.Name.Pos()))
			case node.Type.TypeParams != nil:
				declare(other, node.Name)
			default:
				declare(function, node.Name)
			}
		case *ast.GenDecl:
			for _, spec := range node.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					declare(other, spec.Name)
				case *ast.ValueSpec:
					if node.Tok == token.VAR {
						declare(variable, spec.Names...)
					} else {
						declare(other, spec.Names...)
					}
				}
			}
		}
	}
	return nil
}

// hideMain makes way for the worker's func main. A blank function still uses its imports and has its errors.
func (s *source) hideMain(text []byte, name token.Position) {
	copy(text[name.Offset:], "_   ")
	// Without the directive, errors would name the edited copy.
	s.edited[name.Filename] = fmt.Appendf(nil, "//line %s:1:1\n%s", filepath.Join(s.folder, name.Filename), text)
}
