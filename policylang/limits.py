"""What a policy may not exceed. Each is refused before anything is compiled."""

MAX_BYTES = 262_144  # of a policy and its libraries together
MAX_NESTING = 200  # brackets inside brackets
MAX_OPERATIONS = 5_000  # about 20 s of compiling
MAX_RULES = 60  # the rules that a candidate breaks are the bits of one integer
MAX_OBJECTIVES = 50  # a candidate's objectives are the bits of one float64
MAX_BEAM_WIDTH = 1_024
MAX_VECTOR_SIZE = 65_536
MAX_COUNT = 1_000_000_000  # any other integer: a cap, a window, a slot
