"""The rule for each class of layer. To support another, write its rule and list it here."""

from tb_featimp.importers.keras.call import Rule
from tb_featimp.importers.keras.layers import (
    activations,
    attention,
    categorical,
    core,
    feature_columns,
    feature_space,
    merging,
    normalization,
    operations,
    pooling,
    premade,
)

# A sequence's mask passes through these unchanged.
KEEPING_MASKS: dict[str, Rule] = {
    "Activation": activations.activation,
    "ActivityRegularization": core.unchanged,
    "AlphaDropout": core.dropout,
    "BatchNormalization": normalization.batch,
    "Dense": core.dense,
    "Dropout": core.dropout,
    "ELU": activations.elu,
    "GaussianDropout": core.dropout,
    "GaussianNoise": core.dropout,
    "Identity": core.unchanged,
    "LayerNormalization": normalization.layer,
    "LeakyReLU": activations.leaky_relu,
    "PReLU": activations.prelu,
    "ReLU": activations.relu,
    "SpatialDropout1D": core.dropout,
    "SyncBatchNormalization": normalization.batch,
    "ThresholdedReLU": activations.thresholded_relu,
    "UnitNormalization": normalization.unit,
}

KEEPING_MASKS_IN_KERAS_3: dict[str, Rule] = {
    "Normalization": normalization.adapted,
    "Rescaling": normalization.rescaling,
}

# These ignore a mask, or see to it themselves.
_OTHERS: dict[str, Rule] = {
    "Add": merging.folded("add"),
    "AdditiveAttention": attention.additive,
    "Attention": attention.dot_product,
    "Average": merging.average,
    "CategoryEncoding": categorical.category_encoding,
    "Concatenate": merging.concatenate,
    "DenseFeatures": feature_columns.dense_features,
    "Discretization": categorical.discretization,
    "Dot": merging.dot,
    "EinsumDense": core.einsum_dense,
    "Embedding": core.embedding,
    "FeatureSpace": feature_space.feature_space,
    "Flatten": core.flatten,
    "GlobalAveragePooling1D": pooling.average,
    "GlobalMaxPooling1D": pooling.maximum,
    "GroupQueryAttention": attention.grouped_query,
    "GroupedQueryAttention": attention.grouped_query,
    "HashedCrossing": categorical.hashed_crossing,
    "Hashing": categorical.hashing,
    "IntegerLookup": categorical.lookup,
    "LinearModel": premade.linear_model,
    "Maximum": merging.folded("maximum"),
    "Minimum": merging.folded("minimum"),
    "MultiHeadAttention": attention.multi_head,
    "Multiply": merging.folded("multiply"),
    "Permute": core.permute,
    "RMSNormalization": normalization.root_mean_square,
    "RepeatVector": core.repeat_vector,
    "Reshape": core.reshape,
    "SlicingOpLambda": operations.operation,
    "Softmax": activations.softmax,
    "StringLookup": categorical.lookup,
    "Subtract": merging.folded("subtract"),
    "TFDConcat": merging.concatenate,
    "TFDIdentity": core.unchanged,
    "TFOpLambda": operations.operation,
    "WideDeepModel": premade.wide_deep_model,
}

RULES = KEEPING_MASKS | KEEPING_MASKS_IN_KERAS_3 | _OTHERS
