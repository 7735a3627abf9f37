package function

// A Signature is one way to call a function, as PRAGMA function_list shows it.
type Signature struct {
	Name string
	// Args is -1 if the function takes any number from some least one on.
	Args                                        int
	BuiltIn, Aggregate, NoWindow, Deterministic bool
}

// Signatures lists the built-in scalars and aggregates, and then those of the set, in no particular order.
func (s *Set) Signatures() []Signature {
	var all []Signature
	for _, e := range scalars() {
		all = e.appendSignatures(all, Added{Scalar: e.function}, true)
	}
	for _, e := range aggregates() {
		all = e.appendSignatures(all, Added{Aggregate: e.function}, true)
	}
	if s != nil {
		for _, e := range s.functions {
			all = e.appendSignatures(all, *e.function, false)
		}
	}
	return all
}

func (e entry[F]) appendSignatures(all []Signature, f Added, builtIn bool) []Signature {
	signature := Signature{
		Name: e.name, Args: -1, BuiltIn: builtIn, Aggregate: f.Aggregate != nil,
		NoWindow: f.Aggregate != nil && f.Aggregate.NoWindow, Deterministic: f.Scalar != nil && f.Scalar.Stability == Immutable,
	}
	if e.most == many {
		return append(all, signature)
	}
	for signature.Args = e.least; signature.Args <= e.most; signature.Args++ {
		all = append(all, signature)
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
