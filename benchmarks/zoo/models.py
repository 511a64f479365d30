"""Real library architectures in tiny configurations, with random weights and no downloads.

Each public function returns an eval-mode nn.Module whose forward takes positional tensors.
The inputs and the measured verdicts are in truth.json.
"""

import torch
from torch import nn


class _Call(nn.Module):
    """Gives a library model a tensors-in, tensors-out forward."""

    def __init__(self, model, call):
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *tensors):
        return self.call(self.model, *tensors)


def _awake(model, *calibration_shapes):
    """Undo the initialisations that would hide a difference between a trace and eager mode.

    Linear layers get unit gain, and near-zero parameters (layer scales, residual gammas) get real
    values. Given shapes, one random batch sets the BatchNorm statistics, so that activations keep
    their scale.
    """
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, nn.Linear):
                module.weight.normal_(std=module.in_features**-0.5)
        for name, parameter in model.named_parameters():
            if parameter.abs().max() < 1e-3 and not name.endswith("bias"):
                if parameter.squeeze().dim() <= 1:
                    parameter.uniform_(0.3, 0.7)
                else:
                    parameter.normal_(std=parameter[0].numel() ** -0.5)
        if calibration_shapes:
            model.eval()
            for module in model.modules():
                if isinstance(module, nn.modules.batchnorm._BatchNorm):
                    module.momentum = 1.0
                    module.training = True
            model(*(torch.randn(shape) for shape in calibration_shapes))
    return model.eval()


def _hidden(model, *names):
    def call(model, *tensors):
        return model(**dict(zip(names, tensors, strict=False))).last_hidden_state

    return _awake(_Call(model, call))


_IMAGES = (4, 3, 96, 96)
_TEXT = {
    "vocab_size": 100,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
_VIT = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}


# torchvision


def tv_resnet():
    from torchvision.models.resnet import BasicBlock, ResNet

    return _awake(ResNet(BasicBlock, [1, 1, 1, 1], num_classes=10), _IMAGES)


def tv_shufflenet():
    from torchvision.models import ShuffleNetV2

    return _awake(ShuffleNetV2([2, 2, 2], [8, 16, 32, 64, 64], num_classes=10), _IMAGES)


def tv_vit():
    from torchvision.models import VisionTransformer

    return _awake(VisionTransformer(32, 8, 2, 2, 32, 64, num_classes=10))


def tv_swin():
    from torchvision.models import SwinTransformer

    return _awake(SwinTransformer([4, 4], 16, [2, 2], [2, 2], [4, 4], num_classes=10))


def tv_raft():
    from torchvision.models.optical_flow import raft_small

    return _awake(_Call(raft_small(), lambda m, a, b: m(a, b, num_flow_updates=2)[-1]))


def tv_faster_rcnn():
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.anchor_utils import AnchorGenerator
    from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
    from torchvision.ops import MultiScaleRoIAlign

    backbone = nn.Sequential(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 16, 3, 2, 1))
    backbone.out_channels = 16
    model = FasterRCNN(
        backbone,
        min_size=64,
        max_size=128,
        rpn_anchor_generator=AnchorGenerator(((16, 32),), ((0.5, 1.0, 2.0),)),
        box_roi_pool=MultiScaleRoIAlign(["0"], 3, 2),
        box_head=TwoMLPHead(16 * 9, 32),
        box_predictor=FastRCNNPredictor(32, 3),
        rpn_post_nms_top_n_test=20,
        box_detections_per_img=5,
    )
    return _awake(_Call(model, lambda m, image: m([image])[0]["boxes"]))


# timm


def _timm(name, *calibration_shapes, **options):
    import timm

    return _awake(timm.create_model(name, num_classes=10, **options), *calibration_shapes)


def timm_resnet():
    return _timm("test_resnet", _IMAGES)


def timm_tf_efficientnet():
    return _timm("tf_efficientnet_lite0", _IMAGES)


def timm_convnext():
    return _timm("convnext_atto", depths=(1, 1, 1, 1), dims=(16, 16, 32, 32))


def timm_vit():
    return _timm("vit_tiny_patch16_224", img_size=64, embed_dim=24, depth=2)


def timm_vit_dynamic():
    return _timm("vit_tiny_patch16_224", img_size=64, embed_dim=24, depth=2, dynamic_img_size=True)


def timm_vit_dynamic_off_grid():
    """The same model as timm_vit_dynamic; truth.json traces it away from its native size."""
    return timm_vit_dynamic()


def timm_swin():
    return _timm(
        "swin_tiny_patch4_window7_224",
        img_size=32,
        window_size=4,
        embed_dim=16,
        depths=(2, 2),
        num_heads=(2, 2),
        strict_img_size=False,
    )


def timm_pvt_v2():
    return _timm("pvt_v2_b0", depths=(1, 1, 1, 1))


def timm_tiny_vit():
    return _timm(
        "tiny_vit_5m_224",
        _IMAGES,
        embed_dims=[16, 32],
        depths=[1, 1],
        num_heads=[2, 2],
        window_sizes=[4, 4],
    )


def timm_levit():
    return _timm(
        "levit_128s",
        (4, 3, 64, 64),
        img_size=64,
        embed_dim=(32, 48),
        num_heads=(2, 2),
        depth=(1, 1),
    )


# transformers


def hf_bert():
    from transformers import BertConfig, BertModel

    return _hidden(BertModel(BertConfig(**_TEXT)), "input_ids", "attention_mask")


def hf_gpt2():
    from transformers import GPT2Config, GPT2Model

    config = GPT2Config(
        vocab_size=100,
        n_embd=32,
        n_layer=2,
        n_head=2,
        use_cache=False,
        bos_token_id=0,
        eos_token_id=0,
    )
    return _hidden(GPT2Model(config), "input_ids")


def hf_longformer():
    from transformers import LongformerConfig, LongformerModel

    return _hidden(LongformerModel(LongformerConfig(**_TEXT, attention_window=4)), "input_ids")


def hf_mixtral():
    from transformers import MixtralConfig, MixtralModel

    config = MixtralConfig(
        **_TEXT,
        num_key_value_heads=1,
        num_local_experts=8,
        num_experts_per_tok=1,
        use_cache=False,
        experts_implementation="eager",
    )
    return _hidden(MixtralModel(config), "input_ids")


def hf_whisper_encoder():
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    config = WhisperConfig(
        d_model=32,
        encoder_layers=2,
        encoder_attention_heads=2,
        encoder_ffn_dim=64,
        num_mel_bins=8,
        max_source_positions=16,
    )
    return _hidden(WhisperEncoder(config), "input_features")


def hf_dinov2():
    from transformers import Dinov2Config, Dinov2Model

    return _hidden(Dinov2Model(Dinov2Config(**_VIT)), "pixel_values")


# segmentation_models_pytorch


def _smp(name, **options):
    import segmentation_models_pytorch as smp

    options.setdefault("encoder_name", "resnet18")
    model = getattr(smp, name)(encoder_weights=None, classes=2, **options)
    return _awake(model, (4, 3, 128, 128))


def smp_fpn():
    return _smp("FPN", decoder_pyramid_channels=32, decoder_segmentation_channels=32)


def smp_deeplabv3plus():
    return _smp("DeepLabV3Plus", decoder_channels=16)


# monai


def monai_unet():
    from monai.networks.nets import UNet

    return _awake(UNet(3, 1, 2, channels=(4, 8, 16), strides=(2, 2), num_res_units=1))


def monai_swin_unetr():
    from monai.networks.nets import SwinUNETR

    return _awake(SwinUNETR(1, 2, feature_size=12, depths=(2, 1, 1, 1), spatial_dims=2))


def monai_sliding_window():
    from monai.inferers import sliding_window_inference
    from monai.networks.nets import UNet

    model = UNet(2, 1, 2, channels=(4, 8), strides=(2,))
    return _awake(_Call(model, lambda m, x: sliding_window_inference(x, (16, 16), 4, m)))


# kornia


def kornia_gaussian_blur():
    from kornia.filters import GaussianBlur2d

    return GaussianBlur2d((5, 5), (1.5, 1.5)).eval()


def kornia_canny():
    from kornia.filters import Canny

    return Canny(0.3, 0.9).eval()


def kornia_resize():
    from kornia.geometry.transform import Resize

    return Resize(16, side="short").eval()


def kornia_rgb_to_hsv():
    from kornia.color import RgbToHsv

    return RgbToHsv().eval()
