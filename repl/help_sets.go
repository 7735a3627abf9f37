package repl

import "github.com/settdb/sett/internal/redis"

var clauseTopics = []topic{
	{"SELECT ...", "ZRANGE column start TO stop [REV] [LIMIT n [OFFSET m]]",
		"In place of ORDER BY, also in UPDATE and DELETE: rows by position, from 0",
		"SELECT zrank(), name FROM users ZRANGE id 0 TO 9 REV;"},
	{"SELECT ...", "ZRANGE column from [EXCLUSIVE] TO to [EXCLUSIVE] BYSCORE [REV]",
		"Rows by value, with -inf and +inf as open ends; it takes LIMIT too",
		"DELETE FROM users ZRANGE id 100 EXCLUSIVE TO +inf BYSCORE;"},
	{"SELECT ...", "ZRANGE column AROUND (condition) BY n [REV]",
		"A row and n neighbours on each side. A RANKED index speeds up all three",
		"SELECT zrank(), name FROM users ZRANGE name AROUND (id = 1) BY 2;"},
	{"SELECT ...", "ZRANGE (expression [ASC | DESC], ...) ...",
		"Any of the three, in an order with tie-breaks. A SELECT may have joins",
		"SELECT zrank(), name FROM users ZRANGE (length(name) DESC, name) 0 TO 9;"},
}

var setTopics = func() (topics []topic) {
	for _, c := range redis.Commands() {
		topics = append(topics, topic{c.Name, c.BriefUsage(), c.Summary, c.Example})
	}
	return topics
}()
