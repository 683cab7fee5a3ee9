"""Limits on size, count and nesting. Past one, the answer is a quick `LimitError`."""

# Networks
MAX_GRAPH_NODES = 2_000_000
MAX_NETWORK_NODES = 200_000
MAX_NESTING = 64
MAX_ROW_WIDTH = 50_000_000
MAX_NETWORK_VALUES = 200_000_000
MAX_CONSTANT_VALUES = 1 << 22  # Of a constant that is computed or repeated, not stored in the graph.
MAX_FOLDED_VALUES = 1 << 26  # Of all such constants together.
MAX_RUNTIME_BYTES = 8 << 30  # Of the process that ONNX Runtime runs in.
MAX_VOCABULARY_WORDS = 20_000_000

# Files in a logdir
MAX_FOLDER_DEPTH = 64
MAX_FILES = 2_000_000
MAX_TENSORS = 1_000_000
MAX_SLICES = 20_000
MAX_TENSOR_RANK = 32
MAX_INDEX_BYTES = 512 << 20
MAX_GRAPH_BYTES = 2 << 30
MAX_CONFIG_BYTES = 256 << 20
MAX_WHOLE_TENSOR_BYTES = 2 << 30
MAX_EXPANSION_RATIO = 100
MAX_HELPER_SECONDS = 20
MAX_PICKLE_BYTES = 256 << 20
MAX_PICKLE_OPCODES = 5_000_000  # This bounds the memo too.
MAX_PICKLE_DEPTH = 1_000
MAX_SIDE_FILES = 200  # Files that are opened to look for preprocessors and column names.
MAX_SIDE_FILE_BYTES = 8 << 20  # Keeps a look quick: a larger file is more likely a model or data.
MAX_SIDE_BYTES = 32 << 20  # Of all those files together.
MAX_PREPROCESSOR_COLUMNS = 500_000  # Over all of its steps.
MAX_PREPROCESSOR_DEPTH = 16

# Files that the user names
MAX_MAPPING_BYTES = 256 << 20
MAX_DATA_BYTES = 4 << 30

# Requests
MAX_QUERY_BYTES = 60_000
MAX_PAGE_ROWS = 1_000
