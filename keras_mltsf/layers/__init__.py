"""The layers of mLTSF-Net, for use in any Keras model. They need only `keras.ops`."""

from keras_mltsf.layers.batch_norm import MaskedBatchNorm
from keras_mltsf.layers.cfs import ContentAwareFeatureSelector
from keras_mltsf.layers.cma import ContentDependentMultiScaleAggregator
from keras_mltsf.layers.fcn_backbone import FCNBackbone
from keras_mltsf.layers.frame_encoder import FrameEncoder
from keras_mltsf.layers.gloss_encoder import GlossEncoder
from keras_mltsf.layers.landmark_encoder import LandmarkEncoder
from keras_mltsf.layers.landmark_features import LandmarkFeatures
from keras_mltsf.layers.mltsf import MultiScaleLocalTemporalSimilarityFusion
from keras_mltsf.layers.ptc import PositionAwareTemporalConvolver
from keras_mltsf.layers.recurrent_context import RecurrentContext
from keras_mltsf.layers.sparse_attention import SparseAttention
from keras_mltsf.layers.streaming import StreamChain
from keras_mltsf.layers.temporal_conv import TemporalConv
from keras_mltsf.layers.track_encoder import TrackEncoder

CFS = ContentAwareFeatureSelector
PTC = PositionAwareTemporalConvolver
CMA = ContentDependentMultiScaleAggregator
MLTSF = MultiScaleLocalTemporalSimilarityFusion

__all__ = [
    "CFS",
    "CMA",
    "MLTSF",
    "PTC",
    "ContentAwareFeatureSelector",
    "ContentDependentMultiScaleAggregator",
    "FCNBackbone",
    "FrameEncoder",
    "GlossEncoder",
    "LandmarkEncoder",
    "LandmarkFeatures",
    "MaskedBatchNorm",
    "MultiScaleLocalTemporalSimilarityFusion",
    "PositionAwareTemporalConvolver",
    "RecurrentContext",
    "SparseAttention",
    "StreamChain",
    "TemporalConv",
    "TrackEncoder",
]
