package repl

// dataCommands are the dot commands that move data in and out.
func dataCommands() []command { return nil }
