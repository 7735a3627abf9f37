package main

func Example() {
	main()
	// Output:
	// Top two:
	// 1. red 110 (games: 2)
	// 2. green 95 (games: 1)
	// Around pink:
	// 3. blue 80
	// 4. pink 45
	// 5. grey 20
}
