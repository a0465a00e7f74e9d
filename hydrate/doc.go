// Package hydrate fills a new tree from a store, a tar archive or a directory, and tells no sink or
// subscriber. Most programs use it only to read an [Image] for mirror.Options.
package hydrate
