package parser

import "reflect"

// Visit calls visit for every node of type T anywhere in a statement, subqueries
// included, so that it can change them in place.
func Visit[T any](s Statement, visit func(*T)) { visitValue(reflect.ValueOf(s), visit) }

func visitValue[T any](v reflect.Value, visit func(*T)) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		visitValue(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			visitValue(v.Index(i), visit)
		}
	case reflect.Struct:
		if node, ok := reflect.TypeAssert[*T](v.Addr()); ok {
			visit(node)
		}
		for field, child := range v.Fields() {
			if field.IsExported() {
				visitValue(child, visit)
			}
		}
	default:
	}
}
