"""Score degenerate videos, and draw the README's picture: python demos/degenerate_videos.py OUTPUT.jpg

The videos are those that the tests require to score low. Each is commanded to rotate right by 30° in a simulator room.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw, ImageFont

import wmenv

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import clips, degenerate, shared_cache

FAULT_NAMES = ("blank fill", "smeared fill", "mirrored fill", "noise fill", "cross-fade", "melting", "creeping blur")
FRAME_INDEX, CROSS_FADE_FRAME_INDEX, COLUMN_COUNT = 32, 18, 5
TILE_WIDTH, FRAME_HEIGHT, CAPTION_HEIGHT, GAP = 312, 180, 52, 8
BACKGROUND, TEXT_COLOR, HIGH_SCORE_COLOR, LOW_SCORE_COLOR = "#16191d", "#f2f2f2", "#6fdc8c", "#ff8f80"


def generate_videos():
    """Yield the name and the frames of each video."""
    yield "faithful", degenerate.get_faithful()
    for name in FAULT_NAMES:
        _, make_video = degenerate.DEGENERATE_VIDEOS[name]
        yield name, make_video()
    slow_program = wmenv.Program.parse("→:4").retime_to(40)
    yield "1/10 of the turn", clips.get_frames(slow_program, degenerate.SCENE)
    yield "frozen", clips.get_frames(degenerate.PROGRAM, degenerate.SCENE, "sim-frozen")


def draw_tile(name, frame, score):
    tile = Image.new("RGB", (TILE_WIDTH, FRAME_HEIGHT + CAPTION_HEIGHT), BACKGROUND)
    tile.paste(Image.fromarray(frame).resize((TILE_WIDTH, FRAME_HEIGHT), Image.Resampling.LANCZOS))
    draw, baseline = ImageDraw.Draw(tile), tile.height - 14
    score_text, score_font = f"{score:.0f}", ImageFont.load_default(38)
    color = HIGH_SCORE_COLOR if score >= 50 else LOW_SCORE_COLOR
    draw.text((4, baseline), score_text, color, score_font, "ls", stroke_width=1)
    draw.text((18 + score_font.getlength(score_text), baseline), name, TEXT_COLOR, ImageFont.load_default(27), "ls")
    return tile


def arrange_tiles(tiles):
    cell_width, cell_height = tiles[0].width + GAP, tiles[0].height + GAP
    row_count = -(-len(tiles) // COLUMN_COUNT)
    sheet = Image.new("RGB", (COLUMN_COUNT * cell_width + GAP, row_count * cell_height), BACKGROUND)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, COLUMN_COUNT)
        sheet.paste(tile, (GAP + column * cell_width, GAP + row * cell_height))
    return sheet


def write_picture(videos, output_path):
    tiles = []
    for name, frames in videos:
        result = wmenv.score(frames, degenerate.PROGRAM)
        print(f"{name}: score {result.score:.0f}, task score {result.task_score:.0f}. {result.explanation}", flush=True)
        frame_index = CROSS_FADE_FRAME_INDEX if name == "cross-fade" else FRAME_INDEX
        tiles.append(draw_tile(name, frames[frame_index], result.score))
    arrange_tiles(tiles).save(output_path, quality=65, optimize=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with TemporaryDirectory() as cache_directory:
        os.environ[shared_cache.DIRECTORY_VARIABLE] = cache_directory
        write_picture(generate_videos(), sys.argv[1])
