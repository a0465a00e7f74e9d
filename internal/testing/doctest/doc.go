// Package doctest has only tests, which hold the README and docs/ to the product.
//
// A block in a page fails them unless a test runs it:
//
//	sh       is run from the page, by that page's entry in walkthroughs
//	console  likewise, and its commands must print what it shows
//	go       must stand line for line in a test of this package
//	js       is run by the tests of web/
//
// A block with no language is a drawing. Go snippets that an earlier manual showed stay in the tests,
// since programs that follow them must keep working.
package doctest
