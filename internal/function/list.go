package function

// A Signature is one way to call a function, as PRAGMA function_list shows it.
type Signature struct {
	Name string
	// Args is -1 if the function takes any number from some least one on.
	Args                              int
	BuiltIn, Aggregate, Deterministic bool
}

// Signatures lists the built-in scalars and aggregates, and then those of the set, in no particular order.
func (s *Set) Signatures() []Signature {
	all := append(scalars().signatures(true), aggregates().signatures(true)...)
	if s != nil {
		all = append(all, s.scalars.signatures(false)...)
	}
	return all
}

func (r registry[F]) signatures(builtIn bool) (all []Signature) {
	for _, e := range r {
		scalar, isScalar := any(e.function).(*Scalar)
		signature := Signature{Name: e.name, Args: -1, BuiltIn: builtIn, Aggregate: !isScalar, Deterministic: isScalar && scalar.Stability == Immutable}
		if e.most == many {
			all = append(all, signature)
			continue
		}
		for signature.Args = e.least; signature.Args <= e.most; signature.Args++ {
			all = append(all, signature)
		}
	}
	return all
}

// TableNames lists the table-valued functions, in no particular order.
func TableNames() (names []string) {
	for name := range tables() {
		names = append(names, name)
	}
	return names
}
