"""Input, interrupts, restarts and the end of a kernel, with the real client."""

import os
import select
import signal
import subprocess
import sys
import unittest

from driver import PATIENCE, kernel, outcome, run

posix_only = unittest.skipUnless(os.name == "posix", "needs signals and Unix sockets")


def await_output(client):
    while client.get_iopub_msg(timeout=PATIENCE)["msg_type"] != "stream":
        pass


class Lifecycle(unittest.TestCase):
    def test_input_by_any_route(self):
        with kernel() as (_, client):
            request = client.execute(
                "var n int\nfmt.Scan(&n)\nline, _ := bufio.NewReader(os.Stdin).ReadString('\\n')\nfmt.Print(n*2, line)"
            )
            for answer in ["21", "∇ x"]:
                client.get_stdin_msg(timeout=PATIENCE)
                client.input(answer)
            self.assertEqual(outcome(client, request), {"stdout": "42∇ x\n"})
            self.assertEqual(
                run(client, "_, err := fmt.Scan(&n)\nerr == io.EOF", allow_stdin=False), {"result": "true"}
            )

    def test_interrupted_read_takes_no_later_input(self):
        with kernel() as (manager, client):
            request = client.execute("var n int\nfmt.Scan(&n);")
            client.get_stdin_msg(timeout=PATIENCE)
            manager.interrupt_kernel()
            self.assertIn("error", outcome(client, request))
            request = client.execute("var m int\nfmt.Scan(&m)\nfmt.Print(n, m)")
            client.get_stdin_msg(timeout=PATIENCE)
            client.input("5")
            self.assertEqual(outcome(client, request), {"stdout": "0 5"})

    def test_interrupt_keeps_variables_and_aborts_the_queue(self):
        with kernel() as (manager, client):
            for mode in ["signal", "message"] if os.name == "posix" else ["message"]:
                assert manager.kernel_spec
                manager.kernel_spec.interrupt_mode = mode
                spinning = client.execute("steps := 1\nfmt.Println()\nfor { steps++ }")
                queued = client.execute("steps = 0")
                await_output(client)
                manager.interrupt_kernel()
                self.assertIn("error", outcome(client, spinning))
                while (reply := client.get_shell_msg(timeout=PATIENCE))["parent_header"]["msg_id"] != queued:
                    pass
                self.assertEqual(reply["content"]["status"], "aborted")
                self.assertEqual(run(client, "steps > 0"), {"result": "true"})

    def test_goroutine_outlives_its_cell(self):
        with kernel() as (_, client):
            run(client, "in, out := make(chan int), make(chan int)\ngo func() { for n := range in { out <- n + 1 } }()")
            self.assertEqual(run(client, "time.Sleep(300 * time.Millisecond)\nin <- 1\n<-out"), {"result": "2"})

    def test_no_printed_line_is_lost(self):
        with kernel() as (_, client):
            printed = run(client, "for i := range 100000 { fmt.Println(i) }")["stdout"]
            self.assertTrue(printed == "".join(f"{i}\n" for i in range(100000)))

    def test_restart_and_shutdown(self):
        for transport in ["tcp", "ipc"] if os.name == "posix" else ["tcp"]:
            with self.subTest(transport), kernel(transport) as (manager, client):
                for killed in [False, True]:
                    self.assertEqual(run(client, "x := 1\nx"), {"result": "1"})
                    manager.restart_kernel(now=killed)
                    client.wait_for_ready(timeout=PATIENCE)
                    self.assertIn("undefined: x", run(client, "x")["error"])
                client.execute("fmt.Println()\nfor {}")
                await_output(client)
                client.shutdown()
                self.assertEqual(manager.provisioner.process.wait(PATIENCE), 0)  # type: ignore[union-attr]

    @posix_only
    def test_kernel_ends_with_its_parent(self):
        crash = "import driver, os\nwith driver.kernel(): print('started', flush=True); os._exit(1)"
        folders = {"PYTHONPATH": os.path.dirname(__file__), "TMPDIR": os.getcwd()}
        with subprocess.Popen(
            [sys.executable, "-Bc", crash], stdout=subprocess.PIPE, env=os.environ | folders
        ) as parent:
            assert parent.stdout
            self.assertEqual(parent.stdout.readline(), b"started\n")
            # The kernel has the pipe too, so it ends when the kernel does.
            self.assertTrue(select.select([parent.stdout], [], [], PATIENCE)[0])
            self.assertEqual(parent.stdout.read(), b"")

    @posix_only
    def test_kernel_with_no_named_parent_ends_only_with_vs_code(self):
        crash = (
            "import driver, os\n"
            "with driver.kernel(independent=True) as (m, _): print(m.provisioner.pid, flush=True); os._exit(1)"
        )
        folders = {"PYTHONPATH": os.path.dirname(__file__), "TMPDIR": os.getcwd(), "JPY_PARENT_PID": ""}
        for vs_code, patience in [("/", PATIENCE), ("", 2)]:
            with subprocess.Popen(
                [sys.executable, "-Bc", crash],
                stdout=subprocess.PIPE,
                env=os.environ | folders | {"VSCODE_CWD": vs_code},
            ) as parent:
                assert parent.stdout
                pid = int(parent.stdout.readline())
                ended = bool(select.select([parent.stdout], [], [], patience)[0])
                if not ended:
                    os.kill(pid, signal.SIGKILL)
                self.assertEqual(ended, bool(vs_code))


if __name__ == "__main__":
    unittest.main()
