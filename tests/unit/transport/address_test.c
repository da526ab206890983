#include "server/transport/address.h"

#include <criterion/criterion.h>

Test(address, only_loopback_and_socket_files_are_local)
{
    const struct {
        const char *text, *numeric;
        bool local;
    } rows[] = {
        { "127.0.0.1:8888", "127.0.0.1:8888", true },
        { "127.9.9.9:0", "127.9.9.9:0", true },
        { "localhost:65535", "127.0.0.1:65535", true },
        { "[::1]:80", "[::1]:80", true },
        { "unix:run/a:b", "unix:run/a:b", true },
        { "unix:///run/snug", "unix:/run/snug", true },
        { "[::ffff:127.0.0.1]:80", "[::ffff:127.0.0.1]:80", true },
        { "[::ffff:192.0.2.127]:80", "[::ffff:192.0.2.127]:80", false },
        { "0.0.0.0:80", "0.0.0.0:80", false },
        { "[::]:80", "[::]:80", false },
        { "192.0.2.127:80", "192.0.2.127:80", false },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        snug_address address;
        cr_assert_eq(snug_address_resolve(rows[i].text, &address, &(snug_error){ 0 }), SNUG_OK,
                     "%s", rows[i].text);
        snug_address_text text;
        snug_address_format(&address, &text);
        cr_expect_str_eq(text.text, rows[i].numeric);
        cr_expect_eq(snug_address_is_local(rows[i].text), rows[i].local, "%s", rows[i].text);
    }
    cr_expect_not(snug_address_is_local(":80"));
}

Test(address, a_bad_one_says_why)
{
    char long_path[200] = "unix:";
    memset(long_path + 5, 'a', 108);
    const struct {
        const char *text, *cause;
    } rows[] = {
        { "", "HOST:PORT" },         { "8888", "HOST:PORT" },
        { "[::1]", "HOST:PORT" },    { "http://localhost:80", "HOST:PORT" },
        { "localhost:", "port" },    { "localhost:65536", "port" },
        { "localhost:-1", "port" },  { "localhost:http", "port" },
        { "::1:80", "in brackets" }, { "unix:", "missing" },
        { long_path, "too long" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        snug_address address;
        snug_error error = { 0 };
        cr_expect_eq(snug_address_resolve(rows[i].text, &address, &error), SNUG_ERR_INVALID);
        cr_expect(strstr(error.message, rows[i].cause), "%s: %s", rows[i].text, error.message);
        cr_expect_not(snug_address_is_local(rows[i].text));
    }
}
