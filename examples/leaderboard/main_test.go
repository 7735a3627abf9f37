package main

func Example() {
	main()
	// Output:
	// Top two:
	// 1. cy 110
	// 2. di 95
	// Around ada:
	// 2. di 95
	// 3. ada 95
	// 4. bo 45
	// By points alone, ada shares place 2
}
