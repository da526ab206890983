#include "scheduler/base/dictionary.h"

#include <stdbool.h>
#include <stdlib.h>

struct snug_word {
    snug_entry entry;
    uint32_t number, holders;
    char key[];
};

static void free_if_empty(snug_dictionary *dictionary)
{
    if (dictionary->by_key.first != NULL || dictionary->by_key.arena != NULL)
        return;
    free(dictionary->words);
    *dictionary = (snug_dictionary){ 0 };
}

static bool find_unused_number(snug_dictionary *dictionary)
{
    if (dictionary->count == 0)
        dictionary->count = dictionary->first_unused = 1;
    while (dictionary->first_unused < dictionary->count &&
           dictionary->words[dictionary->first_unused] != NULL)
        dictionary->first_unused++;
    if (dictionary->first_unused < dictionary->capacity)
        return true;
    const uint32_t capacity = 2 * dictionary->capacity + 4;
    struct snug_word **words = snug_table_alloc(&dictionary->by_key, capacity * sizeof *words);
    if (words == NULL)
        return false;
    for (uint32_t i = 0; i < dictionary->capacity; i++)
        words[i] = dictionary->words[i];
    snug_table_free(&dictionary->by_key, dictionary->words);
    dictionary->words = words;
    dictionary->capacity = capacity;
    return true;
}

static struct snug_word *add_word(snug_dictionary *dictionary, const void *key, size_t length)
{
    struct snug_word *word = find_unused_number(dictionary)
                                 ? snug_table_alloc(&dictionary->by_key, sizeof *word + length)
                                 : NULL;
    if (word == NULL || snug_table_add(&dictionary->by_key, &word->entry,
                                       memcpy(word->key, key, length), length) != SNUG_OK) {
        snug_table_free(&dictionary->by_key, word);
        free_if_empty(dictionary);
        return NULL;
    }
    word->number = dictionary->first_unused;
    dictionary->words[word->number] = word;
    dictionary->count += word->number == dictionary->count;
    return word;
}

uint32_t snug_dictionary_hold(snug_dictionary *dictionary, const void *key, size_t length)
{
    struct snug_word *word = snug_table_find(&dictionary->by_key, key, length);
    if (word == NULL && (word = add_word(dictionary, key, length)) == NULL)
        return 0;
    word->holders++;
    return word->number;
}

uint32_t snug_dictionary_find(const snug_dictionary *dictionary, const void *key, size_t length)
{
    const struct snug_word *word = snug_table_find(&dictionary->by_key, key, length);
    return word ? word->number : 0;
}

void snug_dictionary_hold_again(snug_dictionary *dictionary, uint32_t number)
{
    if (number != 0)
        dictionary->words[number]->holders++;
}

void snug_dictionary_drop(snug_dictionary *dictionary, uint32_t number)
{
    if (number == 0 || --dictionary->words[number]->holders > 0)
        return;
    snug_table_remove(&dictionary->by_key, &dictionary->words[number]->entry);
    snug_table_free(&dictionary->by_key, dictionary->words[number]);
    dictionary->words[number] = NULL;
    if (number < dictionary->first_unused)
        dictionary->first_unused = number;
    free_if_empty(dictionary);
}
