package main

func Example() {
	main()
	// Output:
	// Signing up again: that email already has an account
	// Latest orders of First User:
	// 3 Mar cups
	// 2 Mar teapot
}
