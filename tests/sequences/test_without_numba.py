import subprocess
import sys


def test_without_numba_the_rest_works_and_a_context_tree_says_what_to_install():
    program = (
        "import sys\n"
        "sys.modules['numba'] = None\n"
        "from riskcert.sequences import ContextTreeMixture, Hedge, ProgressiveMixture\n"
        "print(Hedge(2).update([0, 1]), ProgressiveMixture(2).update([-1, -1]))\n"
        "ContextTreeMixture().update(b'abc')"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert run.stdout == "[0.5] [1.]\n"
    assert run.stderr.splitlines()[-1] == (
        "ModuleNotFoundError: ContextTreeMixture needs numba, which is riskcert's extra 'sequences'. "
        "Install with: pip install numba"
    )
