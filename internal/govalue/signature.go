package govalue

import "reflect"

// This file reads the signatures of the Go functions and methods that a program gives to SQL.

// ErrorType is that of the interface error.
var ErrorType = reflect.TypeFor[error]()

// RequiredParameters counts a function's parameters that are not variadic.
func RequiredParameters(f reflect.Type) int {
	if f.IsVariadic() {
		return f.NumIn() - 1
	}
	return f.NumIn()
}

// ParameterOf returns the type that a function's i-th argument must have.
func ParameterOf(f reflect.Type, i int) reflect.Type {
	if i >= RequiredParameters(f) {
		return f.In(f.NumIn() - 1).Elem()
	}
	return f.In(i)
}

// MethodOf returns the type of a method without its receiver, or nil if there is none.
func MethodOf(t reflect.Type, name string) reflect.Type {
	method, ok := t.MethodByName(name)
	switch {
	case !ok:
		return nil
	case t.Kind() == reflect.Interface:
		return method.Type
	}
	return reflect.Zero(t).Method(method.Index).Type()
}
