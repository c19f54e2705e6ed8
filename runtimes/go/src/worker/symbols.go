//go:build go1.22

package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

const defaultEntrypoint = "Handler"

// Symbols are the exported top-level names of the function's package.
type Symbols map[string]Symbol

// A Symbol is one declaration.
type Symbol struct {
	// File and line.
	Place string
	// A function, or a pointer to a variable. Types, constants and generic functions have none.
	Value any
}

type (
	plainFunc   = func(http.ResponseWriter, *http.Request)
	contextFunc = func(context.Context, http.ResponseWriter, *http.Request)
)

func (symbols Symbols) find(entrypoint string) (http.Handler, error) {
	name := cmp.Or(entrypoint, defaultEntrypoint)
	symbol, ok := symbols[name]
	if !ok {
		return nil, fmt.Errorf("package main exports no function or variable named %q; %s", name, symbols.choices())
	}
	handler, err := symbol.handler()
	if err != nil {
		return nil, fmt.Errorf("%s: %s %w", symbol.Place, name, err)
	}
	return handler, nil
}

func (symbols Symbols) choices() string {
	var names []string
	for name, symbol := range symbols {
		if _, err := symbol.handler(); err == nil {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "it needs one like func Handler(w http.ResponseWriter, r *http.Request), with a capital letter. " +
			"If its func main starts a server, deploy it with the interface server"
	}
	slices.Sort(names)
	return "its handlers are " + strings.Join(names[:min(len(names), 20)], ", ")
}

func (symbol Symbol) handler() (http.Handler, error) {
	if symbol.Value == nil {
		return nil, errors.New("is a type, a constant or a generic function, and cannot be a handler")
	}
	value := reflect.Indirect(reflect.ValueOf(symbol.Value))
	if value.Kind() == reflect.Interface && !value.IsNil() {
		value = value.Elem()
	}
	switch value.Kind() {
	case reflect.Func, reflect.Interface, reflect.Pointer:
		if value.IsNil() {
			return nil, errors.New("is nil; set it where it is declared or in func init, since func main does not run. " +
				"To run func main, deploy it with the interface server")
		}
	}
	// A variable's pointer comes first: it has all the methods, and copies nothing.
	for _, candidate := range []any{symbol.Value, value.Interface()} {
		switch handler := candidate.(type) {
		case http.Handler:
			return handler, nil
		case plainFunc:
			return http.HandlerFunc(handler), nil
		case contextFunc:
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler(r.Context(), w, r) }), nil
		}
	}
	return nil, fmt.Errorf("has the type %s, but a handler is a %s, a %s or a variable that holds an http.Handler",
		value.Type(), reflect.TypeFor[plainFunc](), reflect.TypeFor[contextFunc]())
}
