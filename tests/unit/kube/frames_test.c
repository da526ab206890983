#include "server/kube/stream.h"

#include <criterion/criterion.h>

#include "tests/unit/random.h"

static void random_json(test_random *random, snug_text *out, int depth)
{
    static const char *const strings[] = { "", "}", "{", "\\\"", "\\\\", "\\\\\\\"}", "é" };
    snug_text_puts(out, "{");
    for (unsigned left = random_below(random, 4); left > 0; left--) {
        snug_text_printf(out, "\"%s\":\n", strings[random_below(random, SNUG_COUNT(strings))]);
        if (depth < 3 && random_chance(random, 50))
            random_json(random, out, depth + 1);
        else
            snug_text_puts(out, "[1]");
        snug_text_puts(out, left > 1 ? "," : "");
    }
    snug_text_puts(out, "}");
}

/* Writes a frame down so that its bounds show. */
static void note(snug_text *notes, snug_bytes frame)
{
    snug_text_printf(notes, "<%zu>", frame.length);
    snug_text_append(notes, frame.data, frame.length);
}

static void add_frame(test_random *random, bool is_protobuf, snug_text *stream, snug_text *notes)
{
    SNUG_SCOPED(snug_text_release) snug_text frame = { 0 };
    if (is_protobuf) {
        const unsigned length = random_chance(random, 20) ? 0 : random_below(random, 600);
        snug_text_append(stream, (unsigned char[]){ 0, 0, length >> 8, length & 255 }, 4);
        while (frame.length < length)
            snug_text_append(&frame, &(unsigned char){ random_below(random, 256) }, 1);
    } else {
        snug_text_puts(stream, random_chance(random, 50) ? "\r\n" : "");
        random_json(random, &frame, 0);
    }
    snug_text_append(stream, snug_text_bytes(&frame).data, frame.length);
    note(notes, snug_text_bytes(&frame));
}

Test(kube_frames, any_split_gives_the_same_frames)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        test_random random = { seed };
        SNUG_SCOPED(snug_frames_release) snug_frames frames = { .is_protobuf = seed % 2 };
        SNUG_SCOPED(snug_text_release) snug_text stream = { 0 };
        SNUG_SCOPED(snug_text_release) snug_text sent = { 0 };
        SNUG_SCOPED(snug_text_release) snug_text received = { 0 };
        for (int i = 0; i < 6; i++)
            add_frame(&random, frames.is_protobuf, &stream, &sent);

        const unsigned longest = 1U << random_below(&random, 11);
        bool ok = true;
        for (size_t at = 0, length; at < stream.length; at += length) {
            length = random_between(&random, 0, longest);
            length = length < stream.length - at ? length : stream.length - at;
            ok &= snug_frames_feed(&frames, (snug_bytes){ stream.data + at, length }) == SNUG_OK;
            snug_bytes frame;
            snug_error error;
            while ((ok &= snug_frames_next(&frames, &frame, &error) == SNUG_OK) && frame.data)
                note(&received, frame);
        }
        cr_assert(ok && received.length == sent.length &&
                      memcmp(received.data, sent.data, sent.length) == 0,
                  "seed %d", (int)seed);
    }
}

Test(kube_frames, refuses_an_oversized_frame_before_it_arrives)
{
    const struct {
        const char *name, *length;
        snug_result result;
    } rows[] = {
        { "the limit", "\x04\0\0\0", SNUG_OK },
        { "one more", "\x04\0\0\x01", SNUG_ERR_LIMIT },
        { "all ones", "\xff\xff\xff\xff", SNUG_ERR_LIMIT },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        SNUG_SCOPED(snug_frames_release) snug_frames frames = { .is_protobuf = true };
        cr_assert(snug_frames_feed(&frames, (snug_bytes){ rows[i].length, 4 }) == SNUG_OK);
        snug_bytes frame;
        snug_error error;
        cr_expect(snug_frames_next(&frames, &frame, &error) == rows[i].result, "%s", rows[i].name);
        cr_expect(frame.data == NULL, "%s", rows[i].name);
    }
}
