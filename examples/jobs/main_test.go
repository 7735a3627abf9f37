package main

func Example() {
	main()
	// Output:
	// refused di@example.com - CHECK constraint failed: named (table users: name = '')
	// ada@example.com got "Welcome, Ada!" at attempt 1
	// bo@example.com got "Welcome, Bo!" at attempt 2
	// cy@example.com is dead after 3 attempts: 550 no such mailbox
}
