package parser

import (
	"iter"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// A Piece is the text of one statement of a script.
type Piece struct {
	// Text starts at the first token, and lacks the semicolon and the space before it.
	Text string
	// Offset counts bytes from 0; Line and Column count lines and characters from 1.
	Offset, Line, Column int
	// Command is set for a sorted-set command, also after EXPLAIN.
	Command bool
	// Terminated is set if a semicolon ended the statement, or the end of a command's line did.
	Terminated bool
}

// Parse is like the function Parse, with positions within the whole script.
func (p Piece) Parse() (*Parsed, error) {
	return parseStatement(p.Text, lexer.Position{Offset: p.Offset, Line: p.Line, Column: p.Column})
}

// Split yields the statements of a script as it finds them, without those that
// are empty or only comments.
func Split(script string) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		var s Splitter
		if !s.split(script, yield) {
			return
		}
		if last, ok := s.Flush(); ok {
			yield(last)
		}
	}
}

// A Splitter is Split for a script that arrives line by line. It scans each
// byte once. The zero value is ready to use.
type Splitter struct {
	position lexer.Position // how far the script has been consumed
	phase    phase
	open     byte           // the quote that is open, '/' in a comment, or 0
	start    lexer.Position // of the unfinished statement
	earlier  []string       // its text so far
	size     int            // of that
}

// Feed takes the next line, with or without its line feed, and returns the
// statements that it completes.
func (s *Splitter) Feed(line string) []Piece {
	if !strings.HasSuffix(line, "\n") {
		line += "\n"
	}
	var pieces []Piece
	s.split(line, func(piece Piece) bool {
		pieces = append(pieces, piece)
		return true
	})
	return pieces
}

// Pending reports whether a statement or a comment is unfinished.
func (s *Splitter) Pending() bool { return s.phase != atStart || s.open != 0 }

// Flush returns the unfinished statement, if there is one, and forgets it.
// Lines that are fed afterwards go on being counted.
func (s *Splitter) Flush() (Piece, bool) {
	if s.phase == atStart {
		s.open = 0
		return Piece{}, false
	}
	return s.finish("", s.phase == inCommand && s.open == 0), true
}

// split scans text, which ends at the end of a line or of the script. It
// returns false if yield did.
func (s *Splitter) split(text string, yield func(Piece) bool) bool {
	if s.position.Line == 0 {
		s.position = textStart()
	}
	// s.position is that of text[from], where the current statement's share of text starts.
	from := 0
	for i := s.resume(text); i < len(text); {
		if s.phase == inSQL {
			if i = skip(text, i, isPlainByte); i == len(text) {
				break
			}
		}
		typ, n := s.phase.scan(text[i:])
		token := text[i : i+n]
		if typ == tokenOpenQuote || typ == tokenOpenComment {
			s.open = token[0]
		}
		switch {
		case typ == tokenSpace, typ == tokenOpenComment, token == ";" && s.phase == atStart:
		case token == "\n", token == ";" && !s.phase.holdsSemicolons():
			if !yield(s.finish(text[from:i], true)) {
				return false
			}
		default:
			if s.phase == atStart {
				s.position, from = advance(s.position, text[from:i]), i
				s.start = s.position
			}
			s.phase = s.phase.after(token)
		}
		i += n
	}
	if s.phase != atStart {
		s.keep(text[from:])
	}
	s.position = advance(s.position, text[from:])
	return true
}

// isPlainByte reports whether b neither ends a statement nor can start a quote or a comment.
func isPlainByte(b byte) bool {
	return b != ';' && b != '\'' && b != '"' && b != '`' && b != '[' && b != '-' && b != '/'
}

// resume returns how much of text belongs to a quote or comment of an earlier line.
func (s *Splitter) resume(text string) int {
	n, closed := 0, true
	if s.open == '/' {
		n, closed = commentEnd(text)
	} else if s.open != 0 {
		n, closed = quoteEnd(text, s.open, s.phase == inCommand)
	}
	if closed {
		s.open = 0
	}
	return n
}

// keep adds to the unfinished statement, until that is too long for Parse to accept.
func (s *Splitter) keep(text string) {
	if text != "" && s.size <= MaxSize {
		s.earlier, s.size = append(s.earlier, text), s.size+len(text)
	}
}

// finish ends the current statement with the rest of its text.
func (s *Splitter) finish(text string, terminated bool) Piece {
	if s.earlier != nil {
		s.keep(text)
		text = strings.Join(s.earlier, "")
		s.earlier, s.size = nil, 0
	}
	if len(text) <= MaxSize { // trimming must not hide that some was dropped
		text = strings.TrimRight(text, spaces)
	}
	piece := Piece{
		Text:   text,
		Offset: s.start.Offset, Line: s.start.Line, Column: s.start.Column,
		Command: s.phase == inCommand, Terminated: terminated,
	}
	s.phase, s.open = atStart, 0
	return piece
}
