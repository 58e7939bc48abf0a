"""Real VLM and processor classes at a tiny size, with random weights."""

import string

import torch
import transformers as T
from tokenizers import Tokenizer, decoders, models

SPECIAL = {
    "start_image_token": "<img>",
    "end_image_token": "</img>",
    "context_image_token": "<IMG_CONTEXT>",
    "video_token": "<video>",
}
CHATML = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}{{ '\\n' }}{% for part in turn.content %}"
    "{{ '<IMG_CONTEXT>\\n' if part.type == 'image' else part.text }}{% endfor %}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)


def _tokenizer(**special):
    letters = Tokenizer(models.BPE({c: n for n, c in enumerate(["<unk>", *string.printable])}, [], unk_token="<unk>"))
    letters.decoder = decoders.Fuse()
    tokenizer = T.PreTrainedTokenizerFast(
        tokenizer_object=letters, eos_token="<|im_end|>", pad_token="<pad>", extra_special_tokens=special
    )
    tokenizer.add_tokens(["<|im_start|>"], special_tokens=True)
    return tokenizer


def save(family, folder):
    torch.manual_seed(0)
    tokenizer = _tokenizer(**(SPECIAL if family == "internvl" else {"image_token": "<IMG_CONTEXT>"}))
    layers = {"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
    ends = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    text = T.Qwen2Config(
        vocab_size=len(tokenizer), hidden_size=64, intermediate_size=96, num_key_value_heads=2, **layers, **ends
    )
    seeing, image = (
        {"hidden_size": 16, "intermediate_size": 16, **layers},
        tokenizer.convert_tokens_to_ids("<IMG_CONTEXT>"),
    )
    if family == "internvl":
        vision = T.InternVLVisionConfig(image_size=[32, 32], patch_size=[8, 8], **seeing)
        config = T.InternVLConfig(vision_config=vision, text_config=text, image_token_id=image, image_seq_length=4)
        model, pictures = (
            T.InternVLForConditionalGeneration(config),
            T.GotOcr2ImageProcessor(size={"height": 32, "width": 32}),
        )
        processor = T.InternVLProcessor(pictures, tokenizer, T.InternVLVideoProcessor(), 4, CHATML)
    else:
        vision = T.CLIPVisionConfig(image_size=32, patch_size=16, **seeing)
        config = T.LlavaConfig(vision_config=vision, text_config=text, image_token_index=image, image_seq_length=4)
        model, pictures = T.LlavaForConditionalGeneration(config), T.CLIPImageProcessor(size=32, crop_size=32)
        processor = T.LlavaProcessor(pictures, tokenizer, 16, "default", CHATML, num_additional_image_tokens=1)
    model.generation_config.update(**ends)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
