package main

func Example() {
	main()
	// Output:
	// map[a@example.org:1 c@example.com:3]
	// 5 changes took 10 calls
}
