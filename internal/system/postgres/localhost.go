package postgres

import (
	"context"
	"net"
)

// LocalHost returns the address from which this machine reaches the database. For a Unix socket it is the loopback address.
func (db *DB) LocalHost(ctx context.Context) (string, error) {
	conn, err := db.Acquire(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Release()
	if address, ok := conn.Conn().PgConn().Conn().LocalAddr().(*net.TCPAddr); ok {
		return address.IP.String(), nil
	}
	return "127.0.0.1", nil
}
