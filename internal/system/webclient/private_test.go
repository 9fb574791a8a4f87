package webclient

import "testing"

// This asks the check that runs before each connection, and connects to nothing.
func TestWhichPeersAreRefused(t *testing.T) {
	options := Options{PublicOnly: true, NoLoopback: true}
	for _, host := range []string{
		"127.0.0.1", "127.8.8.8", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "[::]", "10.0.0.1", "172.16.0.1", "192.168.0.1", "100.64.0.1",
		"169.254.0.1", "[fe80::1%eth0]", "[fd00::1]", "[::ffff:10.0.0.1]", "[64:ff9b::10.0.0.1]", "224.0.0.1",
	} {
		if options.checkPeer("tcp", host+":443", nil) == nil {
			t.Errorf("%s is let through", host)
		}
	}
	for _, host := range []string{"203.0.113.1", "[2001:db8::1]", "[64:ff9b::203.0.113.1]"} {
		if err := options.checkPeer("tcp", host+":443", nil); err != nil {
			t.Errorf("%s: %v", host, err)
		}
	}
}
