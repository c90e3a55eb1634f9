package main

import (
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/server"
)

// databaseFlags say how serve, migrate and doctor reach the database.
type databaseFlags struct {
	DSN     string `placeholder:"DSN" help:"The database, as user:password@tcp(host:3306)/name or a mysql:// URL."`
	DSNFile string `name:"dsn-file" placeholder:"FILE" help:"Read the DSN from this file, for each new connection."`

	DatabasePasswordFile string `placeholder:"FILE" help:"Read the database's password from this file, for each new connection."`
	DatabaseCA           string `placeholder:"FILE" help:"Use TLS to the database, and trust the authorities in this PEM file."`
	DatabaseServerName   string `placeholder:"NAME" help:"The name in the database's certificate, if it is not the DSN's host."`
	DatabaseCert         string `placeholder:"FILE" help:"Show the database this PEM client certificate."`
	DatabaseKey          string `placeholder:"FILE" help:"The private key of --database-cert."`
}

func (f *databaseFlags) given() bool { return f.DSN != "" || f.DSNFile != "" }

func (f *databaseFlags) source() connect.Source {
	return connect.Source{
		DSN: f.DSN, DSNFile: f.DSNFile, PasswordFile: f.DatabasePasswordFile,
		CA: f.DatabaseCA, ServerName: f.DatabaseServerName, Cert: f.DatabaseCert, Key: f.DatabaseKey,
	}
}

func (f *databaseFlags) addTo(cfg *server.Config) {
	cfg.DSN, cfg.DSNFile, cfg.DatabasePasswordFile = f.DSN, f.DSNFile, f.DatabasePasswordFile
	cfg.DatabaseCA, cfg.DatabaseServerName = f.DatabaseCA, f.DatabaseServerName
	cfg.DatabaseCert, cfg.DatabaseKey = f.DatabaseCert, f.DatabaseKey
}
