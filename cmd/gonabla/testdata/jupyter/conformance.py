"""Jupyter's own test suite for kernels.

The kernel has no pager and never clears output, so those two tests skip.
"""

import unittest

import jupyter_kernel_test


class Gonabla(jupyter_kernel_test.KernelTests):
    kernel_name = "gonabla"
    language_name = "go"
    file_extension = ".go"

    code_hello_world = 'fmt.Println("hello, world")'
    code_stderr = 'log.Println("warning")'
    code_generate_error = 'panic("on purpose")'
    code_inspect_sample = "strings.Repeat"
    code_history_pattern = "6 ? 7"
    supported_history_operations = ("tail", "range", "search")  # type: ignore[assignment]

    completion_samples = [{"text": "strings.ToUpp", "matches": {"ToUpper", "ToUpperSpecial"}}]
    complete_code_samples = ["1", "x := 2", "func f() {\n}"]
    incomplete_code_samples = ["func f() {", "x := 1 +", "s := `raw"]
    invalid_code_samples = ["x := )", "1 2"]
    code_execute_result = [
        {"code": "6 * 7", "result": "42"},
        {"code": 'len(strings.Repeat("ab", 2))', "result": "4"},
    ]
    code_display_data = [{"code": "viz.Show(tensor.Ones(2))", "mime": "text/html"}]


if __name__ == "__main__":
    unittest.main()
