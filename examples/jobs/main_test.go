package main

func Example() {
	main()
	// Output:
	// refused A3 - CHECK constraint failed: in_stock (table stock: units = -1)
	// shipping A2
	// shipping A1
	// 2 orders, 2 shipped, 0 jobs left
}
