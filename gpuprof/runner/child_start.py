"""The script that starts a fresh run. Its last argument is the folder that holds gpuprof.

It is a file of ours because code given with `python -c` would count as the user's in the profile.
"""

import sys

if __name__ == "__main__":
    # The child must import this very gpuprof, not one that happens to lie in the working folder.
    working_folder = [] if sys.flags.safe_path else [""]
    sys.path[: len(working_folder)] = [sys.argv.pop()]
    from gpuprof.runner.child_main import main

    sys.path[:1] = working_folder
    main()
