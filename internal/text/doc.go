// Package text stands between the program and what people read and write. It
// keeps text from the network from acting on a terminal or a spreadsheet, formats
// messages and tables, and reads the small files that people write by hand.
package text
