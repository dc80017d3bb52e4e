"""The names that a user's rule or pass cannot have.

The list never grows: a user may have given a later built-in rule's name to a rule of their own before it existed.
"""

_NAMES = """
    absorb_negation arithmetic broadcasts cancel_transposes_around_elementwise cast_like_to_cast casts cleanup
    complete_norm concat_without_sequence constant_expand_target constant_reshape_target constant_slice_bounds
    dead_code default divide_directly drop_empty_parts expand_last fold_batch_norm fold_bias fold_constants
    fold_input_scale fold_input_shift fold_known_values fold_pad_into_average_pool fold_pad_into_conv
    fold_pad_into_conv_transpose fold_scale folding fuse_channel_affine fuse_gelu fuse_gemm fuse_hard_sigmoid
    fuse_hard_swish fuse_layer_norm fuse_mish fuse_rms_norm fuse_softmax fuse_swish fuse_tanh_gelu fusions
    fusions_norms inline_known_branch joins leave_to_broadcasting logic merge_biased_matmuls merge_casts merge_clips
    merge_concats merge_duplicates merge_factors merge_gathers merge_pads merge_parallel_layers merge_reshapes
    merge_reshapes_around_unary merge_slices merge_terms merge_transposes merge_wheres negate_comparison
    pick_from_sequence read_shape_earlier read_sizes_directly recompute_sizes reductions rejoin_parts remove_cast
    remove_concat remove_double_negation remove_dropout remove_expand remove_gather remove_identity
    remove_lone_extreme remove_neutral_logic remove_pad remove_plus_zero remove_pool remove_reduction
    remove_repetition remove_reshape remove_slice remove_split remove_times_one remove_transpose remove_where
    reshape_into_gather reshape_into_keepdims reshapes reuse_equal_values share_weights shorten_expand sizes
    skip_reshape slice_of_concat slices slices_to_split split_without_sequence swap_where
    transpose_before_merging_axes transpose_into_gemm transposes unflatten_gemm user weights weights_padding
    weights_products
"""

RESERVED = frozenset(_NAMES.split())
