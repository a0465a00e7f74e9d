package main

import (
	"database/sql"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	_ "github.com/mattn/go-sqlite3"
)

// sqliteFS is a file system in SQLite, as fast as its durability allows: WAL, synchronous=FULL,
// prepared statements, and one transaction from each flush to the next. An append is one more row.
type sqliteFS struct {
	round      *Round
	db         *sql.DB
	statements map[string]*sql.Stmt
	writing    bool
}

func sqliteDisk(r *Round) disk { return openSQLite(r, filepath.Join(hostDisk(r).root, "fs.sqlite")) }

func openSQLite(r *Round, file string) disk {
	db, err := sql.Open("sqlite3", file+"?_journal_mode=WAL&_synchronous=FULL")
	r.Check(err)
	db.SetMaxOpenConns(1)
	r.Cleanup(func() { r.Check(db.Close()) })
	_, err = db.Exec(`CREATE TABLE IF NOT EXISTS parts(dir TEXT, name TEXT, mode INT, data BLOB);
		CREATE INDEX IF NOT EXISTS names ON parts(dir, name)`)
	r.Check(err)
	s := &sqliteFS{round: r, db: db, statements: make(map[string]*sql.Stmt)}
	return disk{
		open: s.open, writeFile: s.writeFile, readFile: s.readFile, readDir: s.readDir, rename: s.rename,
		removeAll: s.removeAll, flush: s.flush,
		mkdir: func(name string, perm fs.FileMode) error { return s.add(name, nil, fs.ModeDir|perm) },
		restart: func() disk {
			r.Check(s.flush())
			r.Check(db.Close())
			return openSQLite(r, file)
		},
	}
}

func (s *sqliteFS) statement(query string) *sql.Stmt {
	if s.statements[query] == nil {
		statement, err := s.db.Prepare(query)
		s.round.Check(err)
		s.statements[query] = statement
	}
	return s.statements[query]
}

func (s *sqliteFS) change(query string, args ...any) (err error) {
	if !s.writing {
		_, err = s.statement("BEGIN").Exec()
		s.writing = true
	}
	if err == nil {
		_, err = s.statement(query).Exec(args...)
	}
	return err
}

func (s *sqliteFS) flush() (err error) {
	if s.writing {
		_, err = s.statement("COMMIT").Exec()
		s.writing = false
	}
	return err
}

func (s *sqliteFS) add(name string, data []byte, mode fs.FileMode) error {
	return s.change("INSERT INTO parts VALUES(?, ?, ?, ?)", path.Dir(name), path.Base(name), mode, data)
}

func (s *sqliteFS) remove(name string) error {
	return s.change("DELETE FROM parts WHERE dir = ? AND name = ?", path.Dir(name), path.Base(name))
}

func (s *sqliteFS) removeAll(name string) error {
	s.round.Check(s.remove(name))
	return s.change("DELETE FROM parts WHERE dir = ?1 OR dir > ?1 || '/' AND dir < ?1 || '0'", name)
}

func (s *sqliteFS) writeFile(name string, data []byte, mode fs.FileMode) error {
	s.round.Check(s.remove(name))
	return s.add(name, data, mode)
}

func (s *sqliteFS) rename(from, to string) error {
	s.round.Check(s.remove(to))
	return s.change("UPDATE parts SET dir = ?, name = ? WHERE dir = ? AND name = ?", path.Dir(to), path.Base(to), path.Dir(from), path.Base(from))
}

func (s *sqliteFS) readFile(name string) (all []byte, err error) {
	rows, err := s.statement("SELECT data FROM parts WHERE dir = ? AND name = ? ORDER BY rowid").Query(path.Dir(name), path.Base(name))
	s.round.Check(err)
	defer rows.Close()
	for rows.Next() {
		var part sql.RawBytes // the driver has already copied it
		s.round.Check(rows.Scan(&part))
		if all == nil {
			all = part
		} else {
			all = append(all, part...)
		}
	}
	return all, rows.Err()
}

func (s *sqliteFS) readDir(name string) (entries []fs.DirEntry, err error) {
	rows, err := s.statement("SELECT name, mode FROM parts WHERE dir = ? GROUP BY name").Query(path.Clean(name))
	s.round.Check(err)
	defer rows.Close()
	for rows.Next() {
		var e sqliteEntry
		s.round.Check(rows.Scan(&e.name, &e.mode))
		entries = append(entries, e)
	}
	return entries, rows.Err()
}

type sqliteEntry struct {
	fs.DirEntry
	name string
	mode fs.FileMode
}

func (e sqliteEntry) Name() string { return e.name }
func (e sqliteEntry) IsDir() bool  { return e.mode.IsDir() }

// sqliteFile can only append.
type sqliteFile struct {
	*sqliteFS
	name string
}

func (s *sqliteFS) open(name string, flag int) (_ syncer, err error) {
	if flag&os.O_TRUNC != 0 {
		err = s.remove(name)
	}
	return sqliteFile{s, name}, err
}

func (f sqliteFile) Write(data []byte) (int, error) { return len(data), f.add(f.name, data, 0o644) }
func (f sqliteFile) Sync() error                    { return f.flush() }
func (f sqliteFile) Datasync() error                { return f.flush() }
func (f sqliteFile) Close() error                   { return nil }
