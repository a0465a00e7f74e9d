package native

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

// A forward is a listener on the host that the first process of a run inherits, and the port that
// it leads to. The program never holds a socket of the host's network.
type forward struct{ FD, Port int }

// listen opens the host's end of a port, and sets its number.
func listen(port *Port) (*os.File, error) {
	if port.Program < 1 || port.Program > 65535 || port.Host < 0 || port.Host > 65535 {
		return nil, fmt.Errorf("port %d:%d is out of range", port.Host, port.Program)
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port.Host})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	port.Host = listener.Addr().(*net.TCPAddr).Port
	return listener.File()
}

func (f forward) serve() {
	listener, err := net.FileListener(os.NewFile(uintptr(f.FD), "port"))
	if err != nil {
		return
	}
	for {
		outer, err := listener.Accept()
		if err != nil { // out of descriptors for now
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go f.connect(outer.(*net.TCPConn))
	}
}

// connect tries both loopback addresses, since a server that listens on "localhost" may take either.
func (f forward) connect(outer *net.TCPConn) {
	defer outer.Close()
	for _, address := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		inner, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, uint16(f.Port))))
		if err != nil {
			continue
		}
		defer inner.Close()
		var copying sync.WaitGroup
		copying.Go(func() { copyAndShut(inner, outer) })
		copyAndShut(outer, inner)
		copying.Wait()
		return
	}
}

func copyAndShut(to, from *net.TCPConn) {
	if _, err := io.Copy(to, from); err != nil {
		to.Close()
		return
	}
	_ = to.CloseWrite()
}
