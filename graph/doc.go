// Package graph defines what Offstride tests with: dtypes, strided layouts, ops, and cases with
// their versioned text form.
//
// A Case is plain data and holds all that a replay needs. The package is pure Go and imports no
// other package of Offstride.
package graph
