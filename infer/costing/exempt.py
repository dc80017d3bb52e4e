"""The operators that have no count of multiply-adds, and why. One that is in no table is listed as not counted."""

from ..ops.families import MICROSOFT

ALGORITHMS = frozenset({"DFT", "Det", "Inverse", "Irfft", "LinearAttention", "Rfft", "STFT"})
"""Runtimes compute these with very different numbers of products."""

_WITHOUT_PRODUCTS = {
    "": """
        Affine Crop DynamicSlice EfficientNMS_TRT ImageScaler MemcpyFromHost MemcpyToHost MultilevelCropAndResize_TRT
        ParametricSoftplus PyramidROIAlign_TRT Scale ScaledTanh SimplifiedLayerNormalization
    """,
    "ai.onnx.ml": """
        ArrayFeatureExtractor Binarizer CastMap CategoryMapper DictVectorizer FeatureVectorizer Imputer LabelEncoder
        Normalizer OneHotEncoder Scaler TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor ZipMap
    """,
    MICROSOFT: """
        AllReduce BiasAdd BiasDropout BiasGelu BiasSoftmax BiasSplitGelu BifurcationDetector BitmaskBiasDropout
        BitmaskDropout BranchwiseRMSNorm ComplexMul ComplexMulConj CropAndResize DequantizeBFP DequantizeLinear
        DequantizeWithOrder DynamicTimeWarping EmbedLayerNormalization ExpandDims FastGelu GatedRMSNorm
        GatherBlockQuantized GatherND GatherPacked Gelu GemmaRotaryEmbedding GridSample GroupNorm IsAllFinite
        MRotaryEmbedding MaxpoolWithMask MulInteger MurmurHash3 NGramRepeatBlock NhwcMaxPool Pad
        QEmbedLayerNormalization QLinearAdd QLinearAveragePool QLinearConcat QLinearGlobalAveragePool QLinearLeakyRelu
        QLinearMul QLinearReduceMean QLinearSigmoid QLinearSoftmax QLinearWhere QOrderedGelu QOrderedLayerNormalization
        QuantizeBFP QuantizeLinear QuantizeWithOrder QuickGelu Range ReduceSumInteger RelativePositionBias RemovePadding
        RestorePadding RotaryEmbedding SampleOp ScaledSiLU SkipGroupNorm SkipLayerNormalization
        SkipSimplifiedLayerNormalization SwiGLU Tokenizer TorchEmbedding Trilu UnfoldTensor Unique
    """,
    f"{MICROSOFT}.nchwc": "AveragePool GlobalAveragePool GlobalMaxPool MaxPool ReorderInput ReorderOutput Upsample",
}

WITHOUT_PRODUCTS = {domain: frozenset(names.split()) for domain, names in _WITHOUT_PRODUCTS.items()}
"""By domain. The standard operators that have a rule and no count are without products too."""
