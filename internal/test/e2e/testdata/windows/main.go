// This program stands in for others on Windows. With arguments it starts them as
// Explorer would. With none it holds the Party port as the game does.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"time"
)

func main() {
	if len(os.Args) > 1 {
		cmd := exec.Command(os.Args[1], os.Args[2:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		fmt.Println("the window closed:", cmd.Run())
		return
	}
	if _, err := net.ListenPacket("udp4", ":50100"); err != nil {
		log.Fatal(err)
	}
	fmt.Println("holding the port")
	time.Sleep(time.Minute)
}
